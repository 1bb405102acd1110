from django import forms


class UntilForm(forms.Form):
    """The page's way to an old job; the API pages through them all."""

    until = forms.DateField(label="Up to", required=False, widget=forms.DateInput({"type": "date"}))


class StopForm(forms.Form):
    reason = forms.CharField(max_length=500, required=False)


class AbandonForm(forms.Form):
    reason = forms.CharField(
        label="How you know that its machines are gone",
        max_length=500,
        help_text="It goes into the job's timeline and the audit log.",
    )


class ApprovalForm(forms.Form):
    decision = forms.ChoiceField(choices=[("approve", "Approve"), ("decline", "Decline")])
    price = forms.DecimalField(max_digits=16, decimal_places=6)  # as the page showed it
    reason = forms.CharField(
        max_length=500, required=False, help_text="Its submitter sees it, and it goes into the audit log."
    )
