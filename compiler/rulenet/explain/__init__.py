"""Why a case was decided as it was, and how the network is wired."""
