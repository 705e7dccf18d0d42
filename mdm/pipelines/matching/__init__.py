"""The matcher on files and samples: `mdm match`, `mdm analyze` and `mdm link`."""
