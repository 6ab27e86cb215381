# A few short sentences. Every word is kept.
name: toy
min_count: 1
