"""What a user asks for. Pages and the command line both call these."""
