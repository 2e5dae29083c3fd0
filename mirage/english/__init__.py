"""Rules of general English, for reading questions. They know function words, and no objects."""
