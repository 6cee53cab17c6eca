"""Table files as people save them: whole in `reading`, or a batch at a time in `streaming`."""
