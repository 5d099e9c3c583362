"""Work that was done without poly, brought into memory."""
