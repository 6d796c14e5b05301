"""From features to activities: the model file, training, evaluation and the recogniser."""
