from apps.devices import models

DEVICE_MODELS = {"PowerStat": models.DeviceKind.PUMP, "WeatherStat": models.DeviceKind.WEATHER_STATION}
EQUIPMENT = {
    "motor": ["rated_current_a", "rated_power_kw", "rated_voltage_v"],
    "pump": ["rated_flow_m3h", "rated_head_m"],
    "well": ["total_head_m", "lift_m", "sensor_depth_m", "gauge_height_m"],
    "transformer": ["rated_power_kva"],
    "current_transformer": ["primary_a", "secondary_a"],
}
OPERATORS = {(286, 1): "Turkcell", (286, 2): "Vodafone", (286, 3): "Türk Telekom"}
PROVINCES = """
    Adana Adıyaman Afyonkarahisar Ağrı Amasya Ankara Antalya Artvin Aydın Balıkesir Bilecik Bingöl Bitlis Bolu Burdur
    Bursa Çanakkale Çankırı Çorum Denizli Diyarbakır Edirne Elazığ Erzincan Erzurum Eskişehir Gaziantep Giresun
    Gümüşhane Hakkari Hatay Isparta Mersin İstanbul İzmir Kars Kastamonu Kayseri Kırklareli Kırşehir Kocaeli Konya
    Kütahya Malatya Manisa Kahramanmaraş Mardin Muğla Muş Nevşehir Niğde Ordu Rize Sakarya Samsun Siirt Sinop Sivas
    Tekirdağ Tokat Trabzon Tunceli Şanlıurfa Uşak Van Yozgat Zonguldak Aksaray Bayburt Karaman Kırıkkale Batman Şırnak
    Bartın Ardahan Iğdır Yalova Karabük Kilis Osmaniye Düzce
"""


def add() -> None:
    rows: list[list] = [
        [models.ManufacturerModel(name=name, kind=kind) for name, kind in DEVICE_MODELS.items()],
        [models.EquipmentType(name=name, nameplate_fields=fields) for name, fields in EQUIPMENT.items()],
        [models.MobileOperator(mcc=mcc, mnc=mnc, name=name) for (mcc, mnc), name in OPERATORS.items()],
        [models.Country(code="TR", name="Türkiye")],
        [models.Province(country_id="TR", name=name) for name in PROVINCES.split()],
    ]
    for of_one_model in rows:
        type(of_one_model[0]).objects.bulk_create(of_one_model, ignore_conflicts=True)
