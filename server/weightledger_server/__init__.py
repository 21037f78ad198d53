"""The language server: documents, settings, scheduling, and conversion to LSP."""
