from django.urls import path

from costs.views import charges, commitments, corrections, finance, invoices, records, spend

app_name = "costs"
urlpatterns = [
    path("", spend.organisation, name="organisation"),
    path("me/", spend.own, name="own"),
    path("teams/<path:name>/", spend.team, name="team"),
    path("records/", records.listing, name="records"),
    path("export/", records.export, name="export"),
    path("jobs/<int:job_id>/", records.job_panel, name="job-panel"),
    path("jobs/<int:job_id>/owner/", corrections.job_owner, name="job-owner"),
    path("jobs/<int:job_id>/attempts/<int:number>/", corrections.attempt, name="correct-attempt"),
    path("charges/", charges.listing, name="charges"),
    path("finance/adjust/", charges.adjust, name="adjust"),
    path("finance/gl-codes/", charges.gl_codes, name="gl-codes"),
    path("finance/gl-codes/<int:owner_id>/", charges.gl_code, name="gl-code"),
    path("finance/commitments/", commitments.listing, name="commitments"),
    path("finance/commitments/new/", commitments.edit, name="new-commitment"),
    path("finance/commitments/<int:term_id>/", commitments.edit, name="commitment"),
    path("finance/commitments/<int:term_id>/delete/", commitments.delete, name="delete-commitment"),
    path("finance/commitments/clusters/<int:cluster_id>/", commitments.cluster_panel, name="cluster-panel"),
    path("finance/", finance.month, name="finance"),
    path("finance/close/", finance.close, name="close"),
    path("finance/rate/", corrections.set_rate, name="set-rate"),
    path("finance/owner/", corrections.assign_owner, name="assign-owner"),
    path("finance/estimates/", corrections.accept_estimates, name="accept-estimates"),
    path("finance/invoices/", invoices.reconciliation, name="reconciliation"),
    path("finance/invoices/book/", invoices.book, name="book-invoices"),
    path("finance/invoices/load/", invoices.load, name="load-invoice"),
    path("finance/invoices/uploads/<int:upload_id>/", invoices.upload, name="invoice-upload"),
    path("finance/invoices/<int:invoice_id>/remove/", invoices.remove, name="remove-invoice"),
]
