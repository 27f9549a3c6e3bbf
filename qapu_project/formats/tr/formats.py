from qapu_project.formats import inputs

DATE_FORMAT = "d.m.Y"
DATETIME_FORMAT = "d.m.Y H:i:s"

# A form shows a value in the first of its input formats.
DATE_INPUT_FORMATS = [inputs.DOTTED_DATE, inputs.ISO_DATE, "%d/%m/%Y"]
TIME_INPUT_FORMATS = inputs.TIMES
DATETIME_INPUT_FORMATS = inputs.with_times(DATE_INPUT_FORMATS)
