import httpx


def test_granian_sends_a_compressed_reply_and_then_a_304_on_one_connection(live):
    with httpx.Client(base_url=live.url, headers=live.login, trust_env=False) as client:
        first = client.get("/v1/variables")
        unchanged = client.get("/v1/variables", headers={"If-None-Match": first.headers["ETag"]})
        plain = client.get("/v1/variables", headers={"Accept-Encoding": "identity"})
    assert first.headers["Content-Encoding"] == "gzip"
    assert first.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    assert first.json() == plain.json()
    assert (unchanged.status_code, unchanged.content) == (304, b"")
