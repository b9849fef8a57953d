"""What all estimators share: their base classes, parameters and fitted value."""
