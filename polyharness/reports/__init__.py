"""What sessions hold and what is going on in them. Nothing here changes one."""
