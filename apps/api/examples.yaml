# The examples that /v1/docs shows. A test checks each against the schema. Quote times, or YAML reads them as objects.

# Accounts

POST /v1/auth/code:
  request: {phone: 0532 000 00 00, code: 7K3M-Q9XD-2HBT-W4NF}
POST /v1/auth/register:
  request:
    {code: 7K3M-Q9XD-2HBT-W4NF, phone: 0532 000 00 00, sms_code: "493817", password: dry summer deep well,
     first_name: Ayşe, last_name: Kaya}
  reply: {id: 7, username: user-3f9a1c07, email: "", first_name: Ayşe, last_name: Kaya, phone: "+905320000000", language: tr}
POST /v1/auth/login:
  request: {username: ayse, password: dry summer deep well, name: My phone}
  reply: &session {token: b37f903a090cea4e, expiry: "2026-08-13T09:00:00Z"}
POST /v1/auth/login/code:
  request: {phone: 0532 000 00 00, sms_code: "493817", name: My phone}
  reply: *session
PATCH /v1/me:
  request: {language: en, mutes: [{channel: email, kind: reset}]}
  reply: &profile
    {id: 7, username: user-3f9a1c07, is_staff: false, first_name: Ayşe, last_name: Kaya, email: "", phone: "+905320000000",
     phone_status: verified, chat_id: "", language: en, terms_to_accept: null, mutes: [{channel: email, kind: reset}]}
GET /v1/me:
  reply: *profile

# Devices

GET /v1/devices:
  reply:
    results:
      - &device
        device_id: 46000000C47CA670
        name: Well 3
        kind: pump
        role: owner
        state: online
        last_seen: "2026-07-14T12:00:30+03:00"
        owned_since: "2026-04-02T10:15:00+03:00"
        time_zone: Europe/Istanbul
        site: 12
        latitude: 37.87
        longitude: 32.48
        pump_running: true
        locked_out: false
        pump: &pump
          {state: running, report_time: "2026-07-14T12:00:30+03:00", start_pending: false, stop_pending: false,
           stop_delivered: false, stops_at: "2026-07-14T14:00:00+03:00", may_start_at: null, for_user: null, field: "",
           for_user_name: null, blocked_by: []}
        values: &values
          STATUS: {value: 15, time: "2026-07-14T12:00:30+03:00", stale: false}
          IRMS_A: {value: 102.4, time: "2026-07-14T12:00:30+03:00", stale: false}
          WPOUT: {value: 3.1, time: "2026-07-13T23:40:00+03:00", stale: true}
        open_alarm_count: 1
        open_alarms: [{id: 17, name: Over-voltage, time: "2026-07-14T12:00:30+03:00", acknowledge_time: null}]
    next: null
GET /v1/devices/{device_id}:
  reply: &whole_device {<<: *device, firmware: 04.00.12, operator: Turkcell}
PATCH /v1/devices/{device_id}:
  request: {name: Well 3, site: 12}
  reply: *whole_device
POST /v1/devices/{device_id}/claim-code:
  reply: {code: 7K3M-Q9XD-2HBT-W4NF, link: "https://app.example.com/claim#code=7K3M-Q9XD-2HBT-W4NF"}
POST /v1/claims:
  request: {code: 7K3M-Q9XD-2HBT-W4NF}
  reply: *whole_device
POST /v1/devices/{device_id}/invitations:
  request: {phone: 0532 000 00 01, role: operator}
  reply:
    {id: 5, email: "", phone: "+905320000001", role: operator, code: 5-9c41e07ab2d3f8561be40a77, is_sent: true,
     expire_time: "2026-07-28T12:00:00+03:00"}
POST /v1/sites:
  request: {name: North field, latitude: 37.87, longitude: 32.48}

# Values

POST /v1/ingest:
  request:
    Info: {ID: 46000000C47CA670, TimeStamp: "2026-07-14T12:00:30+03:00", Command: Timed}
    Payload: {STATUS: 15, VRMS: [231.2, 229.4, 233.0], IRMS: [102.1, 103.0, 102.2]}
  reply: {Event: 200}
GET /v1/devices/{device_id}/latest:
  reply: {values: *values, status: [pump running, phase R present, phase S present, phase T present], sensor_faults: {}}
GET /v1/devices/{device_id}/series:
  reply:
    results: &points [{time: "2026-07-14T11:30:00+03:00", value: 231.2}, {time: "2026-07-14T12:00:30+03:00", value: 256.3}]
    next: null
GET /v1/devices/{device_id}/chart:
  reply:
    start: "2026-07-13T12:05:00+03:00"
    end: "2026-07-14T12:05:00+03:00"
    lines: [{variable: VRMS_R, meaning: "RMS voltage, phase R", unit: V, points: *points}]
    notices: []
GET /v1/devices/{device_id}/windows:
  reply:
    results:
      - {start: "2026-07-13", start_time: "2026-07-13T00:00:00+03:00", end_time: "2026-07-14T00:00:00+03:00", count: 48,
         min: 221.4, min_time: "2026-07-13T14:30:00+03:00", max: 238.9, max_time: "2026-07-13T03:00:00+03:00", mean: 230.5,
         sum: 11064.0, first: 234.0, last: 232.6, finalized: true, revision: 1}
    next: null
POST /v1/stream/tickets:
  reply: {ticket: kP3x9QwZr7Lm2VtB, expiry: "2026-07-14T09:01:00Z"}
GET /v1/stream:
  reply: |+
    id: 1784019630412
    event: command
    data: {"device_id":"46000000C47CA670","id":81,"status":"acked","reason":"","followed":null,"command":"start"}

# Starting and stopping

POST /v1/devices/{device_id}/commands:
  request: {command: start, duration_sec: 7200}
  reply: &command
    {id: 81, command: start, parameters: {}, duration_sec: 7200, for_user: null, for_user_name: null, field: "",
     status: queued, reason: "", source: api, author: 7, author_name: Ayşe Kaya, followed: null, sends: 0, sent_time: null,
     expire_time: "2026-07-14T12:05:00+03:00", latest_end: null, create_time: "2026-07-14T12:00:00+03:00"}
GET /v1/devices/{device_id}/commands/{id}:
  reply: {<<: *command, status: acked, followed: true, sends: 1, sent_time: "2026-07-14T12:00:01+03:00"}
PATCH /v1/devices/{device_id}/run:
  request: {stops_at: "2026-07-14T14:00:00+03:00"}
  reply: *pump
POST /v1/devices/{device_id}/lockouts:
  request: {note: Ali is working at the motor.}
  reply:
    {id: 9, kind: maintenance, note: Ali is working at the motor., clears_itself: false, created_by: 7,
     created_by_name: Ayşe Kaya, create_time: "2026-07-14T15:00:00+03:00", cleared_by: null, cleared_by_name: null,
     clear_time: null}
POST /v1/automations:
  request: &schedule
    {device_id: 46000000C47CA670, name: Night tariff, command: start, duration_sec: 14400, kind: cron, cron: 0 22 * * *}
  reply:
    {<<: *schedule, id: 4, author: 7, author_name: Ayşe Kaya, for_user: null, for_user_name: null, is_active: true,
     next_time: "2026-07-14T22:00:00+03:00", next_runs: ["2026-07-14T22:00:00+03:00", "2026-07-15T22:00:00+03:00"]}

# Alarms and messages

POST /v1/rule-groups:
  request:
    name: Over-voltage
    devices: [46000000C47CA670]
    rules: [{variable: VRMS_R, operator: ">", threshold: 253, reset_threshold: 248}]
    actions: [{channel: inbox}, {channel: push}]
GET /v1/alarms:
  reply:
    results:
      - {id: 17, device_id: 46000000C47CA670, name: Over-voltage, group: 2, time: "2026-07-14T12:00:30+03:00",
         reset_time: null, acknowledge_time: null, acknowledged_by: null, acknowledged_by_name: null, protected_pump: false,
         stop_command: null, stopped_pump: false,
         steps: [{"on": trigger, channel: push, status: done, detail: "", messages: [sent]}]}
    next: null
GET /v1/inbox:
  reply:
    results:
      - id: 31
        kind: alarm
        title: "Over-voltage: Well 3 (46000000C47CA670)"
        body: "Well 3 (46000000C47CA670), 2026-07-14 12:00: Over-voltage. Voltage (phase R) 256.3 V, limit > 253 V."
        notices: [{device_id: 46000000C47CA670, alarm_id: 17}]
        create_time: "2026-07-14T12:00:31+03:00"
        read_time: null
    next: null
    unread_count: 1
POST /v1/inbox/read-all:
  request: {up_to: 31}
  reply: {unread_count: 0}
POST /v1/push-tokens:
  request: {token: the-token-that-firebase-gave-the-app}
  reply: {id: 3, token: the-token-that-firebase-gave-the-app}
PATCH /v1/devices/{device_id}/subscription:
  request: {on_start: true}
  reply: {on_start: true, on_stop: false}

# Irrigations and money

GET /v1/devices/{device_id}/irrigations:
  reply:
    results:
      - &irrigation
        <<: &share
          {start: "2026-07-13T22:00:00+03:00", end: "2026-07-14T01:00:00+03:00", hours: 3.0, kwh: 180.0, kwh_estimated: false,
           m3: 300.0, m3_estimated: false, for_user: 17, for_user_name: Ali Işık, field: North}
        id: 412
        device_id: 46000000C47CA670
        start_uncertain: false
        end_uncertain: false
        cost: "306.00"
        currency: TRY
        started_by: 17
        started_by_name: Ali Işık
        started_from: api
        end_reason: planned
        shares: [*share]
    next: null
POST /v1/devices/{device_id}/irrigations/{id}/assign:
  request: {for_user: 17, field: North}
  reply: *irrigation
GET /v1/devices/{device_id}/outages:
  reply:
    results:
      - {id: 28, device_id: 46000000C47CA670, kind: lost_phase, phases: [phase_t], start: "2026-07-14T05:30:00+03:00",
         end: "2026-07-14T06:00:00+03:00", hours: 0.5, start_uncertain: false, end_uncertain: false}
    next: null
GET /v1/devices/{device_id}/costs:
  reply:
    kwh: "180.000"
    unpriced_kwh: "0.000"
    estimated_kwh: "0.000"
    marked_packets: 0
    bands:
      - {band: night, tariff: Irrigation, valid_from: "2026-01-01", price: "1.70", kwh: "180.000", cost: "306.00", currency: TRY}
    taxes: []
    totals: &costs [{currency: TRY, amount: "306.00"}]
    owners: []
    notices: []
GET /v1/projects/{project_id}/report:
  reply:
    totals: &figures
      {hours: 3.0, starts: 1, outage_hours: 0.5, kwh: 180.0, estimated_kwh: 0.0, unpriced_kwh: 0.0, lagging_kvarh: 30.0,
       leading_kvarh: 0.0, m3: 300.0, estimated_m3: 0.0, kwh_per_m3: 0.6, cost: "306.00", currency: TRY, costs: *costs,
       cost_per_m3: "1.0200"}
    results: [{<<: *figures, device_id: 46000000C47CA670, name: Well 3, site: 12, site_name: North field}]
    next: null
    notices: []
POST /v1/projects/{project_id}/payments:
  request: {user: 17, amount: "1000", currency: TRY, note: Cash}
POST /v1/projects/{project_id}/statements:
  request: {user: 17, start: "2026-07-01", end: "2026-08-01"}
GET /v1/projects/{project_id}/statements:
  reply:
    results:
      - {id: 52, number: 14, kind: account, user: 17, site: null, name: Ali Işık, start: "2026-07-01", end: "2026-08-01",
         language: tr, currency: TRY, total: "420.00", opening_balance: "0.00", closing_balance: "580.00", issued_by: 7,
         issued_by_name: Ayşe Kaya, create_time: "2026-08-01T09:00:00+03:00"}
    next: null
