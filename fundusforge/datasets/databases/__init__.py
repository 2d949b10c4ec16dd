"""Public databases, read as they are downloaded."""
