"""What users say about the inputs, turned into receptors."""
