"""Prints statements on A4. The same statement always gives the same bytes."""

import io
from collections.abc import Iterator, Sequence
from html import escape
from threading import Lock

import font_roboto
from django.utils import timezone, translation
from django.utils.translation import gettext as _
from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph, Spacer

from apps.billing.models import Statement
from apps.billing.statements import tables, wording
from apps.billing.statements.content import Content
from apps.core.envelope import printable

PLAIN, BOLD = "Roboto", "RobotoBold"
for font in (PLAIN, BOLD):
    pdfmetrics.registerFont(TTFont(font, font_roboto.font_files[font]))

MARGIN, WIDTH, PADDING = 15 * mm, 180 * mm, 3
GREEN, PALE, GREY, RULE, AMBER = map(HexColor, ("#1b5e45", "#e8f2ed", "#4d4d4d", "#c8c8c8", "#fff4d6"))
TEXT = ParagraphStyle("text", fontName=PLAIN, fontSize=9, leading=11.5)
SMALL = ParagraphStyle("small", TEXT, fontSize=8, leading=10, textColor=GREY)
LARGE = ParagraphStyle("large", TEXT, fontSize=10.5, leading=13.5)
NAME = ParagraphStyle("name", fontName=BOLD, fontSize=15, leading=19)
HEADING = ParagraphStyle("heading", fontName=BOLD, fontSize=11.5, leading=14, textColor=GREEN, spaceAfter=4)
NOTE = ParagraphStyle("note", TEXT, backColor=AMBER, borderPadding=4, leftIndent=4, rightIndent=4, spaceBefore=11)
_embedding = Lock()


class _Canvas(Canvas):
    def save(self) -> None:
        with _embedding:  # All threads share a font's reader, and its position in the file.
            super().save()


class _Beginning(Flowable):
    """Marks a statement's first page, so that each statement of a file has its own footer and page numbers."""

    def __init__(self, footer: str, page_label: str) -> None:
        super().__init__()
        self.footer, self.page_label = footer, page_label

    def draw(self) -> None:
        self.first_page = self.canv.getPageNumber()


class _Document(platypus.BaseDocTemplate):
    def afterFlowable(self, flowable: Flowable) -> None:
        if isinstance(flowable, _Beginning):
            self.beginning = flowable

    def afterPage(self) -> None:
        footer = _text(self.beginning.footer, SMALL)
        _width, height = footer.wrap(WIDTH - 20 * mm, MARGIN)
        footer.drawOn(self.canv, MARGIN, MARGIN - height)
        self.canv.setFont(PLAIN, SMALL.fontSize)
        self.canv.setFillColor(GREY)
        page = self.beginning.page_label.format(self.page - self.beginning.first_page + 1)
        self.canv.drawRightString(MARGIN + WIDTH, MARGIN - SMALL.fontSize, page)


def write(statements: Sequence[tuple[Statement, Content]], language: str | None) -> bytes:
    story: list[Flowable] = []
    for statement, content in statements:
        with translation.override(language or statement.language):
            story += [*_statement(statement, content), platypus.PageBreak()]
            title = wording.title(statement) if len(statements) == 1 else _("Statements")
    file = io.BytesIO()
    frame = platypus.Frame(MARGIN, MARGIN + 4 * mm, WIDTH, A4[1] - 2 * MARGIN - 4 * mm, 0, 0, 0, 0)
    options = {"title": title, "author": "", "subject": "", "creator": "Qapu", "initialFontName": PLAIN}
    document = _Document(file, pagesize=A4, pageTemplates=[platypus.PageTemplate(frames=frame)], invariant=1, **options)
    document.build(story, canvasmaker=_Canvas)
    return file.getvalue()


def _text(text: str, style: ParagraphStyle) -> Paragraph:
    """A paragraph reads its text as markup, which could even fetch an image, so all of it is escaped."""
    parts = [escape(printable(part, len(part))) for part in text.split("\xa0")]
    return Paragraph("\xa0".join(parts), style)


def _statement(statement: Statement, content: Content) -> Iterator[Flowable]:
    period = wording.days(statement.start, statement.end)
    yield _Beginning(f"{wording.title(statement)} · {content.name} · {period}", _("Page {}"))
    yield _head(statement, content, period)
    yield Spacer(0, 4 * mm)
    yield _table(tables.summary(content), LARGE)
    for note in wording.notes(statement, content):
        yield _text(note, NOTE)
    for table in tables.details(content):
        yield Spacer(0, 6 * mm)
        yield platypus.CondPageBreak(32 * mm)  # A heading is never left alone at the foot of a page.
        yield _text(table.title, HEADING)
        if table.note:
            yield _text(table.note, ParagraphStyle("note", SMALL, spaceAfter=4))
        yield _table(table, TEXT)


def _head(statement: Statement, content: Content, period: str) -> platypus.Table:
    left = [_text(content.project_name, HEADING), _text(content.name, NAME), _text(wording.subtitle(content), LARGE)]
    dated = _("Issued on {date}") if statement.number else _("As of {date}")
    right = [
        _text(wording.title(statement), ParagraphStyle("title", NAME, alignment=TA_RIGHT, textColor=GREEN)),
        _text(period, ParagraphStyle("period", LARGE, alignment=TA_RIGHT, spaceBefore=3)),
        _text(
            dated.format(date=wording.day(timezone.localdate(statement.create_time))),
            ParagraphStyle("date", SMALL, alignment=TA_RIGHT, spaceBefore=2),
        ),
    ]
    settings = {"LEFTPADDING": 0, "RIGHTPADDING": 0, "VALIGN": "TOP", "FONTNAME": PLAIN}
    style = [(name, (0, 0), (-1, -1), value) for name, value in settings.items()]
    return platypus.Table([[left, right]], [WIDTH - 58 * mm, 58 * mm], style=style)


def _table(table: tables.Table, text: ParagraphStyle) -> platypus.Table:
    widths = [width * mm for width in table.widths]
    style: list[tuple[object, ...]] = [
        ("FONT", (0, 0), (-1, -1), PLAIN, text.fontSize, text.leading),
        ("FONT", (0, 0), (-1, 0), BOLD, SMALL.fontSize + 0.5),
        ("BACKGROUND", (0, 0), (-1, 0), PALE),
        ("ALIGN", (table.text_columns, 0), (-1, -1), "RIGHT"),
        ("VALIGN", (0, 0), (-1, -1), "TOP"),
        ("LEFTPADDING", (0, 0), (-1, -1), PADDING),
        ("RIGHTPADDING", (0, 0), (-1, -1), PADDING),
    ]
    rows: list[Sequence[object]] = [table.headings]
    for first, *lines in table.groups:
        top = len(rows)
        rows.append([_cell(cell, width, text) for cell, width in zip(first, widths, strict=True)])
        rows += lines  # They are short enough to run on into the empty columns of the figures.
        bottom = len(rows) - 1
        style.append(("LINEBELOW", (0, bottom), (-1, bottom), 0.4, RULE))
        if lines:
            below = (0, top + 1), (-1, bottom)
            style += [("FONT", *below, PLAIN, SMALL.fontSize, SMALL.leading), ("TEXTCOLOR", *below, GREY)]
            style += [("TOPPADDING", *below, 0), ("BOTTOMPADDING", (0, top), (-1, bottom - 1), 1)]
            style += [("LEFTPADDING", (0, top + 1), (0, bottom), 3 * PADDING)]
            style += [("NOSPLIT", (0, top), (-1, min(bottom, top + 6)))]
    last = (0, len(rows)), (-1, len(rows))
    style += [("FONT", *last, BOLD, text.fontSize), ("LINEABOVE", *last, 0.8, GREEN)]
    style += [("NOSPLIT", (0, len(rows) - 1), last[1])]
    rows.append(table.total)
    return platypus.LongTable(rows, widths, style=style, repeatRows=1)


def _cell(text: str, width: float, style: ParagraphStyle) -> str | Paragraph:
    """Plain text is much quicker to lay out than a paragraph, which is needed only to break lines."""
    fits = text.isprintable() and pdfmetrics.stringWidth(text, style.fontName, style.fontSize) <= width - 2 * PADDING
    return text if fits else _text(text, style)
