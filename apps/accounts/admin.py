from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from knox.models import AuthToken
from unfold import forms
from unfold.admin import ModelAdmin

from apps.accounts.models import Project, User

admin.site.unregister([Group, AuthToken])


@admin.register(User)
class UserAdmin(auth_admin.UserAdmin, ModelAdmin):
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm


@admin.register(Group)
class GroupAdmin(auth_admin.GroupAdmin, ModelAdmin):
    pass


@admin.register(Project)
class ProjectAdmin(ModelAdmin):
    search_fields = ["name"]
