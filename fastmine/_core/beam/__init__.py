"""The search for the best small tree: hill climbing by regrowing and refitting its nodes."""
