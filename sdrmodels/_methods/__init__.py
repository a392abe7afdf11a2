"""The methods: a folder for each family, and in it a file for each method."""
