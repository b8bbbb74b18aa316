"""Help with writing rule files: `rulenet fmt` and `rulenet lsp`."""
