"""Settings. Everything an operator may change comes from the environment; docs/operators/settings.md lists it."""

from datetime import timedelta
from ipaddress import IPv4Address
from urllib.parse import unquote

import environ
from celery.schedules import crontab

from qapu_project import celery, queues  # noqa: F401  (Every process that loads Django sends tasks with this app.)
from qapu_project.environment import (
    app_url,
    between,
    broker,
    countries,
    days,
    items,
    language,
    networks,
    origins,
    own_address,
    port_range,
    read,
    storage,
    switch,
    time_zone,
)
from qapu_project.home import ROOT, Home

env = environ.Env()
home = Home.configured()


# Qapu

QAPU_TIME_ZONE = read("QAPU_TIME_ZONE", "Europe/Istanbul", time_zone)
QAPU_DEVICE_NETWORKS = read("QAPU_DEVICE_NETWORKS", "", networks)
QAPU_TRUSTED_PROXIES = [str(network) for network in read("QAPU_TRUSTED_PROXIES", "", networks)]
QAPU_LANES = read("QAPU_LANES", "4", between(1, 64))
QAPU_BATCH_SIZE = read("QAPU_BATCH_SIZE", "500", between(1, 5000))
QAPU_BIND = read("QAPU_BIND", "127.0.0.1:8000", str)
QAPU_FLOWER_BIND = read("QAPU_FLOWER_BIND", "127.0.0.1:5555", str)
QAPU_DEVICE_PORT = read("QAPU_DEVICE_PORT", "80", between(1, 65535))
QAPU_COMMAND_SOURCE_ADDRESS = read("QAPU_COMMAND_SOURCE_ADDRESS", "", own_address)
QAPU_FTP_BIND = read("QAPU_FTP_BIND", "127.0.0.1:2121", str)
QAPU_INGEST_URL, QAPU_PORT_CALLED, QAPU_FTP_URL = home.noted_addresses() or (
    f"http://{QAPU_BIND}",
    str(QAPU_DEVICE_PORT),
    f"ftp://{QAPU_FTP_BIND}",
)
QAPU_OUTBOUND_NETWORKS = read("QAPU_OUTBOUND_NETWORKS", "", networks)
QAPU_IS_DEVICE_ADDRESS = "apps.devices.addresses.is_device_address"
QAPU_QUEUE_THREADS = queues.DECISIONS | queues.DELIVERIES
QAPU_THREAD_SHARES = queues.SHARES
QAPU_HOME = home.path
QAPU_RESTORED = home.restored
QAPU_SECRETS = home.folder("secrets")

# Heartbeat, firmware and MQTT

QAPU_HEARTBEAT_PERIOD_MS = read("QAPU_HEARTBEAT_PERIOD_MS", "60000", between(5000, 3_600_000))
QAPU_DEGRADED_RTT_MS = read("QAPU_DEGRADED_RTT_MS", "1500", between(1, 30_000))
QAPU_OFFLINE_CONSECUTIVE_FAIL_COUNT = read("QAPU_OFFLINE_CONSECUTIVE_FAIL_COUNT", "3", between(1, 1000))
QAPU_OFFLINE_TIMEOUT_MS = read("QAPU_OFFLINE_TIMEOUT_MS", "5000", between(100, 30_000))
QAPU_FTP_USER = read("QAPU_FTP_USER", "qapu", str)
QAPU_FTP_PASSWORD = env.str("QAPU_FTP_PASSWORD", "") or home.secret("ftp")
QAPU_FTP_PASSIVE_PORTS = read("QAPU_FTP_PASSIVE_PORTS", "", port_range)
QAPU_FTP_PUBLIC_ADDRESS = read("QAPU_FTP_PUBLIC_ADDRESS", "", lambda text: text and str(IPv4Address(text)))
QAPU_MQTT_URL = env.str("QAPU_MQTT_URL", "")
QAPU_MQTT_CA_FILE = env.str("QAPU_MQTT_CA_FILE", "")

# Monitoring and retention. 0 days is for ever.

QAPU_METRICS_TOKEN = env.str("QAPU_METRICS_TOKEN", "") or home.secret("metrics")
QAPU_COMPACT_AFTER_DAYS = read("QAPU_COMPACT_AFTER_DAYS", "30", between(0, 36500))
QAPU_KEEP_VALUES_DAYS = read("QAPU_KEEP_VALUES_DAYS", "", days)
QAPU_KEEP_WINDOWS_DAYS = read("QAPU_KEEP_WINDOWS_DAYS", "", days)
QAPU_KEEP_LEDGER_DAYS = read("QAPU_KEEP_LEDGER_DAYS", "", days)
STORAGES = {
    "default": {"BACKEND": "django.core.files.storage.FileSystemStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    "archive": read("QAPU_ARCHIVE_URL", str(home.path / "archive"), storage),
}

# Telling people. A channel whose setting is empty is not configured.

QAPU_LANGUAGE = read("QAPU_LANGUAGE", "tr", language)
QAPU_GATHER_SECONDS = read("QAPU_GATHER_SECONDS", "10", between(0, 300))
QAPU_SMS_URL = env.str("QAPU_SMS_URL", "")
QAPU_SMS_A_DAY = read("QAPU_SMS_A_DAY", "100", between(1, 10_000))
QAPU_CHAT_URL = env.str("QAPU_CHAT_URL", "")
QAPU_FCM_CREDENTIALS = env.str("QAPU_FCM_CREDENTIALS", "")
QAPU_FCM_URL = read("QAPU_FCM_URL", "https://fcm.googleapis.com", str)
QAPU_SMTP_URL = env.str("QAPU_SMTP_URL", "")
DEFAULT_FROM_EMAIL = read("QAPU_EMAIL_FROM", "qapu@localhost", str)

# Accounts

QAPU_APP_URL = read("QAPU_APP_URL", "", app_url)
QAPU_OPEN_REGISTRATION = read("QAPU_OPEN_REGISTRATION", "false", switch)
QAPU_PHONE_COUNTRIES = read("QAPU_PHONE_COUNTRIES", "TR", countries)
QAPU_ACCOUNT_SMS_A_DAY = read("QAPU_ACCOUNT_SMS_A_DAY", "500", between(1, 1_000_000))

# Servers

DATABASES = {"default": env.db_url_config(env.str("DATABASE_URL", "") or home.database_url)}
_from_url = DATABASES["default"].get("OPTIONS", {})
DATABASES["default"] |= {
    "ENGINE": "apps.core.postgres",
    "HOST": _from_url.get("host") or unquote(DATABASES["default"]["HOST"]),  # either may be a socket's folder
    "CONN_MAX_AGE": None,
    "CONN_HEALTH_CHECKS": True,
    "OPTIONS": {
        "connect_timeout": 5,
        "prepare_threshold": 1_000_000,  # only the statements that ask for it are prepared
        # Either end notices within ten seconds that the other's machine is cut off.
        **{"keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000},
        **_from_url,
        # A client that died or hangs must not keep its locks, and nobody waits for a lock for ever.
        # Compiling a query takes longer than running any of ours.
        "options": "-c client_connection_check_interval=2s -c idle_in_transaction_session_timeout=120s"
        " -c lock_timeout=60s -c jit=off -c synchronous_commit=on"
        " -c tcp_keepalives_idle=5 -c tcp_keepalives_interval=2 -c tcp_user_timeout=10000 "
        + _from_url.get("options", ""),
    },
}
REDIS_URL = env.str("REDIS_URL", "") or home.redis_url

# Django

DEBUG = False
SECRET_KEY = env.str("QAPU_SECRET_KEY", "") or home.secret("django")
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    QAPU_BIND.rpartition(":")[0],
    *read("QAPU_ALLOWED_HOSTS", "", items),
]
QAPU_HTTPS = read("QAPU_HTTPS", "false", switch)  # It does not apply to the device endpoint.
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = QAPU_HTTPS
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = QAPU_HTTPS
SECURE_HSTS_SECONDS = 365 * 86400 if QAPU_HTTPS else 0
SECURE_REDIRECT_EXEMPT = ["^metrics$"]
ROOT_URLCONF = "qapu_project.urls"
APPEND_SLASH = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = QAPU_TIME_ZONE
USE_TZ = True
LANGUAGE_CODE = "en"
LANGUAGES = [("tr", "Türkçe"), ("en", "English")]
FORMAT_MODULE_PATH = "qapu_project.formats"
LOCALE_PATHS = [ROOT / "qapu_project" / "locale"]

INSTALLED_APPS = [
    "apps.console",  # first, so that its templates take the place of the others'
    "unfold",
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py loads its pages, so workers need not
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django_celery_beat",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "knox",
    "axes",
    "corsheaders",
    "apps.core",
    "apps.accounts",
    "apps.devices",
    "apps.blocks",
    "apps.telemetry",
    "apps.rules",
    "apps.commands",
    "apps.notifications",
    "apps.pipeline",
    "apps.actions",
    "apps.automation",
    "apps.finance",
    "apps.notes",
    "apps.irrigation",
    "apps.wells",
    "apps.reports",
    "apps.billing",
    "apps.ledger",
    "apps.egress",
    "apps.heartbeat",
    "apps.fota",
    "apps.codes",
    "apps.handovers",
    "apps.claims",
    "apps.privacy",
    "apps.ingest",
    "apps.observer",
    "apps.api",
    "apps.live",
    "apps.ops",
]
MIDDLEWARE = [
    "corsheaders.middleware.CorsMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "apps.api.compression.CompressionMiddleware",
    "apps.api.compression.NotModifiedMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "apps.web.middleware.NoNulMiddleware",
    "apps.blocks.middleware.DamageMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "apps.accounts.audit.AuditMiddleware",
    "axes.middleware.AxesMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

AUTH_USER_MODEL = "accounts.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # so that a stranger cannot lock a farmer out of their pump
AXES_USERNAME_CALLABLE = "apps.accounts.failed_logins.get_counted_name"
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False
AXES_LOCKOUT_CALLABLE = "apps.api.errors.locked_out"
PASSWORD_RESET_TIMEOUT = 3600
LOGIN_REDIRECT_URL = "admin:index"

STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the installed packages, so there is no collectstatic step

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {
            "()": "apps.core.logs.Formatter",
            "secrets": [SECRET_KEY, QAPU_FTP_PASSWORD, QAPU_METRICS_TOKEN, DATABASES["default"]["PASSWORD"]],
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": []}, "django.request": {"level": "ERROR"}},
}

# The API and the admin

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apps.api.authentication.BearerToken"],
    "DEFAULT_PERMISSION_CLASSES": ["apps.api.permissions.IsStaff"],  # a route must ask to be opened wider
    "DEFAULT_THROTTLE_CLASSES": ["apps.api.throttles.RequestsPerMinute"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "apps.api.renderers.IgnoreAcceptHeader",
    "DEFAULT_PARSER_CLASSES": ["apps.api.parsers.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["apps.api.renderers.JSON"],
    "DEFAULT_PAGINATION_CLASS": "apps.api.pagination.OldestFirst",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "apps.api.errors.handle",
    "DEFAULT_METADATA_CLASS": None,  # the schema says it all
    "TIME_INPUT_FORMATS": ["%H:%M", "%H:%M:%S"],  # a local time; the default would drop an offset without a word
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
CORS_ALLOWED_ORIGINS = read("QAPU_CORS_ORIGINS", "", origins)
CORS_URLS_REGEX = "^/v1/"  # The admin has cookies, and stays closed to other sites' pages.
CORS_ALLOW_HEADERS = [
    *("Accept", "Accept-Language", "Authorization", "Cache-Control", "Content-Type"),
    *("Idempotency-Key", "If-None-Match", "Last-Event-ID"),
]
CORS_EXPOSE_HEADERS = ["Content-Disposition", "ETag", "Idempotent-Replayed", "Retry-After"]
KNOX_TOKEN_MODEL = "knox.AuthToken"
REST_KNOX = {
    "AUTH_HEADER_PREFIX": "Bearer",
    "TOKEN_TTL": timedelta(days=30),
    "AUTO_REFRESH": True,
    "MIN_REFRESH_INTERVAL": 3600,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Qapu",
    "DESCRIPTION": "Everything that a farmer's app needs. Log in at /v1/auth/login, and send the token as a Bearer."
    " Lists have `results` and a `next` link. Ranges include `start` and exclude `end`. Money is a decimal in a string."
    " What you may not see is a 404, and what you may see but not do a 403.",
    "VERSION": "1",
    "SERVERS": [{"url": "/"}],  # OpenAPI's default, which some client generators need to be told
    "SCHEMA_PATH_PREFIX": "/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "filter": True, "defaultModelsExpandDepth": 0},
    "POSTPROCESSING_HOOKS": ["apps.api.schema.complete"],
}
UNFOLD = {
    "SITE_TITLE": "Qapu",
    "SITE_HEADER": "Qapu",
    "SITE_SYMBOL": "water_pump",
    "SITE_URL": None,
    "SHOW_LANGUAGES": True,
    "COLORS": {
        "primary": {
            str(shade): f"oklch({lightness}% {chroma} 240)"
            for shade, lightness, chroma in zip(
                (50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 950),
                (97, 95, 90, 83, 74, 66, 54, 48, 43, 38, 29),
                (0.01, 0.03, 0.06, 0.1, 0.14, 0.15, 0.14, 0.12, 0.1, 0.08, 0.06),
                strict=True,
            )
        }
    },
    "STYLES": [f"{STATIC_URL}console/qapu.css", f"{STATIC_URL}console/phone.css"],
    "DASHBOARD_CALLBACK": "apps.console.front_page.fill",
    "SIDEBAR": {"navigation": "apps.console.navigation.by_task"},
}

# Celery

CELERY_BROKER_URL, CELERY_BROKER_USE_SSL = broker(REDIS_URL)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# Together these bound a publish to a frozen Redis to about a second. The sweep makes up for the lost message.
CELERY_TASK_PUBLISH_RETRY = False
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 1, "socket_connect_timeout": 1, "max_retries": 0}
CELERY_TIMEZONE = "UTC"
CELERY_TASK_IGNORE_RESULT = True
CELERY_RESULT_EXPIRES = None
CELERY_TASK_TIME_LIMIT = 120  # a pool of threads cannot enforce it, so each statement and each call out has its own
CELERY_DB_REUSE_MAX = 100_000  # or Celery reconnects to PostgreSQL for every task
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # no task of ours is one; this spares a warning

CELERY_TASK_QUEUES = {name: {"exchange": name, "routing_key": name} for name in queues.ALL}
CELERY_TASK_DEFAULT_QUEUE = "qapu.tick"

CELERY_BEAT_SCHEDULER = "django_celery_beat.schedulers:DatabaseScheduler"
CELERY_BEAT_SCHEDULE = {
    task: {"task": task, "schedule": seconds, "options": {"expire_seconds": max(2 * seconds, 10)}}
    for task, seconds in {
        "apps.observer.tasks.sweep": 2,
        "apps.pipeline.tasks.update_irrigations": 2,
        "apps.core.tasks.wake_outbox": 5,
        "apps.pipeline.tasks.close_windows": 5,
        "apps.pipeline.tasks.recut_windows": 5,
        "apps.automation.tasks.run_due": 5,
        "apps.fota.tasks.advance": 5,
        "apps.ledger.tasks.catch_up": 5,
        "apps.heartbeat.tasks.ping": QAPU_HEARTBEAT_PERIOD_MS // 1000,
        "apps.notes.tasks.remind": 30,
        "apps.pipeline.tasks.check_silence": 30,
        "apps.actions.tasks.check_declines": 60,
        "apps.wells.tasks.check_permits": 60,
        "apps.wells.tasks.judge_efficiency": 60,
        "apps.observer.tasks.watch": 60,
        "apps.billing.tasks.check_meters": 900,
        "apps.handovers.tasks.review_rights": 3600,
        "apps.ops.tasks.expire": 3600,
    }.items()
} | {
    command: {"task": "apps.ops.tasks.run_command", "args": [command], "schedule": when}
    for command, when in {
        "archive": crontab("30", "0"),
        "purge": crontab("30", "12", day_of_month="1"),
        "compact": crontab("30", "14"),
    }.items()
}
