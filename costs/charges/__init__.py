"""Money for a cost owner and a month that belongs to no job."""
