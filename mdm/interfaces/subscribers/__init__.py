"""Sending changes out to subscribers, and taking writes in from message queues."""
