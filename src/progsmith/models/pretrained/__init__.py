"""Language models that others have trained: from Hugging Face, from a folder, or on a server."""
