from django.contrib.auth import authenticate, user_logged_in
from drf_spectacular.utils import extend_schema
from knox.models import AuthToken
from rest_framework import serializers
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView


class LoginSerializer(serializers.Serializer):
    username = serializers.CharField(max_length=150, write_only=True)
    password = serializers.CharField(max_length=1000, write_only=True, trim_whitespace=False)
    token = serializers.CharField(read_only=True, help_text="For `Authorization: Bearer`.")
    expiry = serializers.DateTimeField(read_only=True)


class Login(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]

    def get_authenticate_header(self, request: Request) -> str:
        return "Bearer"

    @extend_schema(summary="Log in", request=LoginSerializer, responses=LoginSerializer)
    def post(self, request: Request) -> Response:
        given = LoginSerializer(data=request.data)
        given.is_valid(raise_exception=True)
        if not (user := authenticate(request._request, **given.validated_data)):
            raise AuthenticationFailed("The username or the password is wrong.")
        stored, token = AuthToken.objects.create(user)
        user_logged_in.send(type(user), request=request._request, user=user)
        return Response(LoginSerializer({"token": token, "expiry": stored.expiry}).data)
