"""The error that a user can put right."""


class StudyError(Exception):
    """A mistake in the config, or a fault of the machine. Shown without a traceback."""
