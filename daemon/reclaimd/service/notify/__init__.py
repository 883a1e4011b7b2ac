"""Sends notifications, and queues those that could not be delivered."""
