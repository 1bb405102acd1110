"""The few of allauth's pages that we use, under its names. There is no sign-up."""

from allauth.account import views as account
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import path

from gpuplatform.accounts.views import signin

urlpatterns = [
    path("login/", account.login, name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("password/", signin.ChangePassword.as_view(), name="account_change_password"),
    path("password/<slug:uidb64>/<slug:token>/", signin.SetPassword.as_view(), name="password_link"),
    path("oidc/<slug:provider_id>/login/", signin.start_single_sign_on, name="openid_connect_login"),
    path("oidc/<slug:provider_id>/login/callback/", oidc.callback, name="openid_connect_callback"),
]
