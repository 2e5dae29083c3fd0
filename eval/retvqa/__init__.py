"""RetVQA-style questions from COCO: facts about single photos, paired into questions, and hidden among others."""
