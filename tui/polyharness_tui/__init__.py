"""The Textual app. It shows events and calls operations, and holds no logic of its own."""
