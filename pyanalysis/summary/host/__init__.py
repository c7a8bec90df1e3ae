"""What the application's calls cost, and how they misuse the API."""
