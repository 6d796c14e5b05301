"""Recognises a worker's activities and goals from features, and learns to.

Each layer imports only those before it: the parts of a model (`network`, `emitters`, `inputs`,
`rejection`), `goals/`, `model`, `scoring`, `recognizer`, `training/`, `evaluation/`.
"""
