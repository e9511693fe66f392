from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel("Job", [("id", models.AutoField(primary_key=True)), ("state", models.CharField(max_length=10, default="queued"))]),
        migrations.CreateModel("Tick", [("id", models.AutoField(primary_key=True)), ("second", models.IntegerField())]),
    ]
