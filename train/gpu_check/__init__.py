"""`train gpu-check`: does this machine's GPU train and answer as its processor does, and how fast?"""
