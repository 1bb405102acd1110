from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from gpuplatform.accounts.changes import renaming
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.views.forms import RenameForm
from gpuplatform.core.problems import Refusal
from gpuplatform.web.forms import editing


def rename_page(
    request: PageRequest, row: renaming.Renameable, advice: str, back_url: Callable[[], str]
) -> HttpResponse:
    """`back_url` is called after the rename, since an address may hold the name."""
    with editing(request, row):
        form = RenameForm(row, request.POST or None)
        if form.is_valid():
            try:
                renaming.rename(row, form.cleaned_data["name"], request.user)
                messages.success(request, f"The name is now {row}.")
                return redirect(back_url())
            except Refusal as refusal:
                form.add_error(None, str(refusal))
    context = {
        "row": row,
        "form": form,
        "advice": advice,
        "obstacle": renaming.rename_obstacle(row),
        "back": back_url(),
    }
    return render(request, "accounts/rename.html", context)
