from collections.abc import Callable

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from gpuplatform.accounts.changes import renaming
from gpuplatform.accounts.middleware import PageRequest
from gpuplatform.accounts.views.forms import RenameForm
from gpuplatform.core.problems import Refusal


def rename_page(
    request: PageRequest, row: renaming.Named, advice: str, way_back: Callable[[], str]
) -> HttpResponse:
    """`way_back` is asked for afterwards, since an address may hold the name."""
    form = RenameForm(row, request.POST or None)
    if form.is_valid():
        try:
            renaming.rename(row, form.cleaned_data["name"], request.user)
            messages.success(request, f"The name is now {row}.")
            return redirect(way_back())
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {
        "row": row,
        "form": form,
        "advice": advice,
        "obstacle": renaming.obstacle(row),
        "back": way_back(),
    }
    return render(request, "accounts/rename.html", context)
