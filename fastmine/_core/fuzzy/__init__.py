"""Membership functions, which IncNet and FSM share."""
