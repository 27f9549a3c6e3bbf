"""The words that people use for a table's headings and values, besides the admin's own labels."""

from typing import Any

from django.conf import settings
from django.utils import translation

from apps.spreadsheets.sheets import plain

HEADINGS = {
    "device_id": "id, device, serial, serial no, serial number, cihaz, cihaz id, cihaz no, seri no, seri numarası",
    "device": "device id, cihaz id, cihaz no, cihaz kimliği",
    "name": "device name, ad, isim, ismi, cihaz adı",
    "time_zone": "zone, zaman dilimi",
    "ct_ratio": "CT, akım trafosu, AT oranı, çarpan",
    "energy_mode": "enerji modu",
    "is_active": "active, enabled, aktif, aktif mi, etkin mi",
    "iccid": "SIM, SIM ICCID, SIM card, SIM kart, ICCID no",
    "static_ip": "IP, IP address, IP adresi, statik IP, sabit IP",
    "status": "SIM status, durumu, SIM durumu",
}
CHOICES = {
    "active": "aktif, açık",
    "suspended": "inactive, pasif, askıya alındı, kapalı",
    "retired": "cancelled, iptal",
    "counter": "sayaç, endeks",
    "interval": "aralık",
}
YES = "true, yes, y, 1, on, active, enabled, evet, e, doğru, aktif, etkin, açık"
NO = "false, no, n, 0, off, inactive, disabled, hayır, h, yanlış, pasif, aktif değil, etkin değil, kapalı"
TRUTHS = {plain(word): words is YES for words in (YES, NO) for word in words.split(",")}


def spellings(labels: dict[Any, Any], synonyms: dict[str, str]) -> dict[str, Any]:
    """Each key under its own name, its label in each of the admin's languages, and its synonyms."""
    found = {plain(word): key for key in labels if key in synonyms for word in synonyms[key].split(",")}
    for language, _ in settings.LANGUAGES:
        with translation.override(language):
            found |= {plain(label): key for key, label in labels.items()}
    return found | {plain(key): key for key in labels}
