"""A split's rows as people might have typed or said them, with their gold carried along.

Any change to what a perturbation gives raises its version in `rows.py`.
"""
