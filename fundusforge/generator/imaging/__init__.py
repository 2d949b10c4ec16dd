"""From a painted retina to a photograph."""
