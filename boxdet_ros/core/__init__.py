"""The values passed between stages, the settings and the errors."""
