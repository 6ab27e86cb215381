# 17M words of Wikipedia on one line, downloaded once.
name: text8
