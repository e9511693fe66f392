window.scriptVersion = "VERSION";
