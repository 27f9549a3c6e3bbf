from qapu_project.formats import inputs

DATE_FORMAT = "Y-m-d"
DATETIME_FORMAT = "Y-m-d H:i:s"
TIME_FORMAT = "H:i"

# A form shows a value in the first of its input formats.
DATE_INPUT_FORMATS = [inputs.ISO_DATE, inputs.DOTTED_DATE]
TIME_INPUT_FORMATS = inputs.TIMES
DATETIME_INPUT_FORMATS = inputs.with_times(DATE_INPUT_FORMATS)
