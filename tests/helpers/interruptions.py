"""Interrupting a training as a user would."""

from dialoglue.models.encoder.training.loop import Training


def interrupt_after(monkeypatch, steps):
    """Interrupts training once, after so many steps. Gives a list that gains an entry with each step taken."""
    step, taken, stops = Training._step, [], [steps]

    def interrupted(*given):
        if stops == [len(taken)]:
            stops.clear()
            raise KeyboardInterrupt
        taken.append(step(*given))

    monkeypatch.setattr(Training, "_step", interrupted)
    return taken
