POST /v1/auth/login:
  request: {username: ayse, password: correct horse battery, name: My phone}
