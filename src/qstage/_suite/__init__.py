"""`qstage suite`: a generated model of odd shapes, for the paths in a kernel that real models never reach."""
