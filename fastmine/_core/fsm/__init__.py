"""FSM's fuzzy nodes as a mixture density, and the search for its rectangles."""
