"""What everything else rests on: errors, jobs, files and text. Nothing here knows of repos or sessions."""
