"""The built-in games. Each is an ordinary game file: copy one to start your own."""
