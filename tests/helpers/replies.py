"""A model-written task in which "yes" and "no" mean what the question before them makes them mean."""

QUESTIONS = {
    ("cancel", "keep"): ["Do you want to cancel your ride?", "Shall I cancel the ride?", "Should I cancel it?"],
    ("keep", "cancel"): ["Do you want to keep your ride?", "Shall I keep the ride?", "Should I keep it?"],
    ("agent", "done"): ["Do you want an agent?", "Shall I call an agent?", "Should an agent help?"],
}
REPLIES = ["yes", "yes please", "sure", "yes that is what I want"], ["no", "no thanks", "nope", "no that is not it"]
REQUESTS = {
    "hours": ["when are you open", "what are your opening hours", "are you open on sunday", "how late are you open"],
    "price": ["how much is a bike", "what is the price of a ride", "how much does it cost", "tell me the price"],
}
CANCEL, KEEP, AGENT = (questions[0] for questions in QUESTIONS.values())


def replies(wordings):
    """Give each reply after each question, in the wordings that a function makes of its usual ones."""
    return [
        {"system": question, "text": text, "label": label}
        for labels, questions in QUESTIONS.items()
        for question in wordings(questions)
        for label, texts in zip(labels, REPLIES, strict=True)
        for text in texts
    ]


TRAIN = replies(list) + [{"text": text, "label": label} for label, texts in REQUESTS.items() for text in texts]
TEST = replies(lambda questions: [f"Thank you for waiting. So, {questions[1].lower()}"])
