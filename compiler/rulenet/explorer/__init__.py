"""The page behind `rulenet explore`. It only shows what the Python side computes."""
