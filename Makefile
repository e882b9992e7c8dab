# The students' targets (grade, watch, submit, update and lab) are the Makefile of every handout.
include autograder/labgrade/authoring/templates/Makefile
include staff.mk
