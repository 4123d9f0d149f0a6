"""Fill a hole in a picture from what lies around it."""
