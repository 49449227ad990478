"""What an agent calls: the clients, tickets, tasks, the gate and the listener."""
