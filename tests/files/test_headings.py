"""Units, zones and missing values, as headings and loggers give them."""

import io
import subprocess
import sys
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import openpyxl
import pytest
from django.core.exceptions import ValidationError

from apps.ingest.readings import HistoryReader, ReadingOptions
from apps.spreadsheets.sheets import ColumnMap

pytestmark = pytest.mark.django_db
ISTANBUL, NOW = ZoneInfo("Europe/Istanbul"), datetime(2026, 7, 14, tzinfo=UTC)
CAMPBELL = """"TOA5","Mast","CR1000","1234","CR1000.Std.32","CPU:mast.CR1","99","Hourly"
"TIMESTAMP","RECORD","AirT_Min","BP_Avg","WS_Avg","WindDir","RH"
"TS","RN","Deg F","kPa","miles/hour","degrees","%"
"","","Min","Avg","Avg","WVc","Smp"
"2026-03-01 10:00:00",0,68,95.5,10,180,"NAN"
"""


def read(content, *columns, **options):
    content = content.encode() if isinstance(content, str) else content
    return HistoryReader(content, ReadingOptions(ISTANBUL, columns=ColumnMap(columns), **options)).read(NOW)


def one_value(heading, variable, cell):
    columns = [f"{heading}={variable}"] if variable else []
    (values,) = read(f"time;{heading}\n2026-03-01 10:00;{cell}\n", *columns).readings.values()
    (value,) = values.values()
    return value


def test_a_unit_is_converted_however_the_heading_gives_it():
    cases = [
        *((heading, "AE_TOT", 4200, 4.2) for heading in ("Active energy Wh", "ENERJİ [WH]", "wh_r", "Energy in Wh")),
        *((heading, "AT", 68, 20) for heading in ("Temp - °F", "Temp (°F)", "Temp°F", "Temp_F_Avg", "Temp, deg F")),
        *((heading, "", 4200, 4.2) for heading in ("AE_TOT (Wh)", "AE_TOT Wh", "ae_tot_wh", "IRMS_R mA")),
        *((heading, "AE_TOT", 4200, 4.2) for heading in ("EnergyWh", "Energy/Wh", "Energy W-h", "Energy watt hours")),
        *((heading, "AT", 68, 20) for heading in ("TempF", "Temp (°F) [avg]", "Temp, °F (LGR S/N: 123)")),
        ("Endeks (T1)", "AE_TOT", 5, 5),
        ("1.8.1*kWh", "AE_TOT", 5, 5),
        ("Soil 10 cm", "ST0", 5, 5),
        ("Rain", "RA", 5, 5),
        ("Wind miles per hour", "WS", 10, 4.4704),
        ("Wind km / h", "WS", 36, 10),
        ("AT ℉", "", 68, 20),
        ("Temp K", "AT", "293,15", 20),
        ("Sıcaklık ºC", "AT", "\N{MINUS SIGN}2,5", -2.5),
        ("Energy MWh", "AE_TOT", 2, 2000),
        ("Energy kilojoule", "AE_TOT", 7200, 2),
        ("Reaktif (VArh)", "RE_G_TOT", 500, 0.5),
        ("Güç kW", "P_TOT", 30, 30000),
        ("Debi lt/sn", "WFOUT", 10, 36),
        ("Debi (m3/h)", "WFOUT", 10, 10),
        ("Wind km/h", "WS", 36, 10),
        ("Rain in", "RA", 1, 25.4),
        ("Rain in mm", "RA", 1, 1),
        ("Level in well", "WL", 7, 7),
        ("Phase A voltage", "VRMS_R", 230, 230),
        ("Run time h", "T_Pump", 2, 120),
        ("PF_TOT (%)", "", 95, 0.95),
        ("S_S", "", 5, 5),
    ]
    for heading, variable, cell, expected in cases:
        assert one_value(heading, variable, cell) == expected, heading


def test_a_unit_of_another_quantity_is_refused():
    cases = [("Energy kvarh", "AE_TOT"), ("Load kVA", "P_TOT"), ("R (mm)", ""), ("AH (°)", ""), ("AT (x 0.1)", "")]
    cases += [("Rain mm/h", "RA"), ("Energy x1000 kWh", "AE_TOT"), ("Energy kWh (x10)", "AE_TOT")]
    for heading, variable in cases:
        with pytest.raises(ValidationError, match="cannot be converted"):
            one_value(heading, variable, 1)
    with pytest.raises(ValidationError, match="several units: F, °C"):
        one_value("Temp F outside", "AT", 68)
    with pytest.raises(ValidationError, match="several units: Wh, kWh"):
        read("time,AE_TOT (Wh)\n,kWh\n2026-03-01 10:00,1\n")


def test_rows_of_variable_and_value_take_their_units_too():
    for header, row in [("value,unit", "4200,Wh"), ("value (Wh)", "4200"), ("Value Wh", "4200")]:
        history = read(f"time,variable,{header}\n2026-03-01 10:00,AE_TOT,{row}\n")
        assert list(history.readings.values()) == [{"AE_TOT": 4.2}]


def test_a_time_column_is_read_in_the_zone_that_it_names():
    hours = {"Date/time UTC": 10, "time_utc": 10, "Time (UTC)": 10, "Date Time GMT-05:00": 15, "Zaman (TSİ)": 7}
    hours |= {"Time [Europe/Berlin]": 9, "Time (UTC+2)": 8, "time_local": 7}
    hours |= {"Date/time Europe/Berlin": 9}
    for heading, hour in hours.items():
        for columns in ([], [f"{heading}=time"]):
            (time,) = read(f"{heading},AT\n2026-03-01 10:00,1\n", *columns).readings
            assert time.hour == hour, heading
    assert next(iter(read("time,AT\nUTC,°C\n2026-03-01 10:00,1\n").readings)).hour == 10
    with pytest.raises(ValidationError, match="different time zones"):
        read("Time UTC,AT\n2026-03-01 10:00,1\n", zone=ISTANBUL)


def test_a_campbell_loggers_rows_of_units_are_used():
    history = read(CAMPBELL, "AirT_Min=AT", "BP_Avg=AP", "WS_Avg=WS", "WindDir=WD", "RH=AH")
    assert list(history.readings.values()) == [{"AT": 20, "AP": 955, "WS": 4.4704, "WD": 180}]
    assert "The column RECORD numbers the rows, and is ignored." in history.notes


def test_missing_values_are_counted():
    cells = ["unavailable", "Unknown", "-", "—", "5"]
    history = read("time,AT\n" + "".join(f"2026-03-01 1{hour}:00,{cell}\n" for hour, cell in enumerate(cells)))
    assert list(history.readings.values()) == [{"AT": 5}]
    assert "Missing values, which are left out: 4." in history.notes


def test_columns_that_differ_only_in_their_brackets_are_mapped_separately():
    content = "time,Energy (Wh),Energy (varh)\n2026-03-01 10:00,1000,2000\n"
    history = read(content, "Energy (Wh)=AE_TOT", "Energy (varh)=RE_G_TOT")
    assert list(history.readings.values()) == [{"AE_TOT": 1, "RE_G_TOT": 2}]
    with pytest.raises(ValidationError, match="Two columns contain AE_TOT"):
        read("time,AE_TOT (Wh),AE_TOT (kWh)\n2026-03-01 10:00,1000,1\n")


def test_unknown_headings_are_listed_with_how_to_name_them():
    with pytest.raises(ValidationError, match=r'found are: Okuma anı, Tüketim.*--column "Okuma anı=time"'):
        read("Abone dökümü\nOkuma anı;Tüketim\n01.03.2026 10:00;1,5\n")


def test_a_heading_is_not_guessed_from_its_first_word():
    for heading in ("R V", "Day kWh", "AT UTC"):
        with pytest.raises(ValidationError, match="Not in the variable dictionary"):
            one_value(heading, "", 1)


def test_only_a_date_without_a_time_is_a_whole_day():
    for cell in ("30.06.2026", "2026-06-30", "30 Haziran 2026", "Jun 30, 2026", "46203", "20260630"):
        assert len(read(f"Tarih;AE_TOT\n{cell};1\n").whole_days) == 1, cell
    for cell in ("30.06.2026 00:00", "30.06.2026 24:00", "30 Jun 2026 1 AM", "1782777600", "20260630T0100"):
        assert not read(f"Tarih;AE_TOT\n{cell};1\n").whole_days, cell
    assert not read("time,AE_TOT\n2026-06-29 23:00,1\n2026-06-30,1\n2026-06-30 01:00,1\n").whole_days
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["date", "AE_TOT"])
    book.active.append([date(2026, 6, 30), 1])
    book.save(file)
    assert len(read(file.getvalue()).whole_days) == 1


def test_a_server_does_not_load_the_libraries_for_files():
    code = "import sys, qapu_project.asgi, qapu_project.urls, apps.ingest.importing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "apps.ingest.units" in loaded
    assert not {"pint", "bs4", "openpyxl"} & set(loaded)
